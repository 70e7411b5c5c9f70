# Any base with Python 3.11 or newer, as python3, and its venv module.
ARG BASE=docker.io/library/python:3.13-slim

FROM ${BASE} AS build
COPY pyproject.toml constraints.txt README.md /source/
COPY src /source/src
# The file system is read-only at run time, and without bytecode each start would compile it all.
# The bytecode is not checked against file times, which an image's layers need not keep.
RUN python3 -m venv /opt/bufferop \
    && /opt/bufferop/bin/pip install --no-cache-dir --no-compile \
        --constraint /source/constraints.txt /source \
    && /opt/bufferop/bin/pip uninstall --yes pip setuptools \
    && python3 -m compileall -q -f --invalidation-mode unchecked-hash /opt/bufferop/lib

FROM ${BASE}
# Official Python images ship the standard library without its bytecode.
RUN python3 -c "import compileall, re, sysconfig; \
compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2, rx=re.compile('/(tests?|idlelib)/'))"
COPY --from=build /opt/bufferop /opt/bufferop
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/opt/bufferop/bin/bufferop"]
CMD ["run"]

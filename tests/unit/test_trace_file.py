import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bufferop.cli.commands.record.output import CannotWrite, trace_writer
from bufferop.loader.document import Unreadable
from bufferop.simulation.trace import CONSTRAINTS, GPU, TracePod
from bufferop.simulation.trace_file import HEADER, MAX_BYTES, as_row, read_trace

CLEAN = "name,created,deleted,cpu,memory\na,,90.5,500m,1Gi\nb,0,,2,1.5Gi\nc,30,3600,1,1Gi\n"
HEAD, *ROWS = CLEAN.splitlines()


def read(content):
    return read_trace("f", content.encode() if isinstance(content, str) else content)


def problems(content):
    with pytest.raises(Unreadable) as raised:
        read(content)
    return [(each.line, each.field, each.message) for each in raised.value.problems]


def with_times(first, second, third, fourth):
    return f"{HEAD}\na,,{third},500m,1Gi\nb,{first},,2,1.5Gi\nc,{second},{fourth},1,1Gi\n"


def test_a_clean_trace():
    assert read(CLEAN).pods == [
        TracePod(None, 90.5, {"cpu": 500, "memory": 2**30}, name="a"),
        TracePod(0, None, {"cpu": 2000, "memory": 3 * 2**29}, name="b"),
        TracePod(30, 3600, {"cpu": 1000, "memory": 2**30}, name="c"),
    ]


SAVED = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "bars": CLEAN.replace(",", " | "),
    "quotes": "".join(json.dumps(row.split(","))[1:-1] + "\n" for row in (HEAD, *ROWS)),
    "columns in another order": "".join(
        ",".join(row.split(",")[::-1]) + "\n" for row in (HEAD, *ROWS)
    ),
    "header case": CLEAN.replace(HEAD, "Name, Created ,DELETED,CPU,Memory"),
    "a title and blank rows": f"Pods of May\n\n{HEAD}\n,,,,\n" + "\n\n".join(ROWS) + "\n# end\n",
    "unsorted rows": "\n".join([HEAD, *ROWS[::-1]]),
    "two files joined": "\n".join([HEAD, ROWS[0], "\ufeff" + HEAD, *ROWS[1:]]),
    "more columns": "\n".join([f"{HEAD},gpu,owner", *(f'{row},,"x,\ny"' for row in ROWS)]),
    "joined, with other columns": f"{HEAD}\n{ROWS[0]}\ncpu,memory,deleted,created\n"
    "2,1.5Gi,,0\n1,1Gi,3600,30\n",
    "a separator in a column's name": "\n".join(
        [f'"team, site",{HEAD}', *(f"x,{row}" for row in ROWS)]
    ),
    "pods named sum and total": CLEAN.replace("\na,", "\nsum,").replace("\nb,", "\ntotal,"),
    "other columns that read like sums": "\n".join(
        [f"{HEAD},job", *(f"{row},Sum" for row in ROWS)]
    ),
    "a constraints column of the user's own": "\n".join(
        [f"{HEAD},constraints", *(f"{row},none" for row in ROWS)]
    ),
    "no names": "\n".join(row.partition(",")[2] for row in (HEAD, *ROWS)),
    "ISO times": with_times(
        "2030-01-07T09:00:00Z",
        "2030-01-07 09:00:30",
        "2030-01-07T10:01:30.5+01:00",
        "2030-01-07t10:00z",
    ),
    "Unix times": with_times(1893456000, 1893456030, 1893456090.5, 1893459600),
}
OTHER_NAMES = {
    "joined, with other columns": ["a", "", ""],
    "pods named sum and total": ["sum", "total", "c"],
    "no names": ["", "", ""],
}


@pytest.mark.parametrize("way", SAVED)
def test_a_trace_as_people_save_it_reads_like_a_clean_one(way):
    named = zip(read(CLEAN).pods, OTHER_NAMES.get(way, "abc"), strict=True)
    assert read(SAVED[way]).pods == [pod._replace(name=name) for pod, name in named]


def test_a_gpu_column_may_have_its_resources_name():
    assert read("created,deleted,cpu,memory,nvidia.com/gpu\n1,,,,2").pods[0].requests == {GPU: 2}


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_pools_name_is_any_text(separator):
    rows = [
        "created,deleted,cpu,memory, Pool ",
        '1,,1,1Gi,"a<>"" b"',
        "2,,1,1Gi, 1.50 ",
        "3,,1,1Gi",
    ]
    text = "\ufeff" + "\r\n".join(rows).replace(",", separator).replace("<>", separator)
    assert [pod.pool for pod in read(text).pods] == [f'a{separator}" b', "1.50", ""]


def test_a_recording_with_pools_may_follow_one_without():
    pods = read(f"{CLEAN}{HEADER}d,40,,1,1Gi,0,,gpu\n").pods
    assert [pod.pool for pod in pods] == ["", "", "", "gpu"]


def test_a_trace_with_dates_knows_when_it_starts():
    assert read(SAVED["ISO times"]).start == datetime(2030, 1, 7, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("row", "column", "words"),
    [
        ("x,soon,,1,1Gi", "created", "'soon' is not a time"),
        ("x,01/02/2030,,1,1Gi", "created", "is not a time"),
        ("x,-1,,1,1Gi", "created", "is not a time"),
        ("x,nan,,1,1Gi", "created", "is not a time"),
        ("x,1893456000000,,1,1Gi", "created", "is not a time"),
        ("x,20300107090000,,1,1Gi", "created", "is not a time"),
        ("x,1973-01-02,,1,1Gi", "created", "is not a time"),
        ("x,9,8,1,1Gi", "deleted", "is before created"),
        ("x,2030-01-07,,1,1Gi", "created", "'2030-01-07' mixes dates with seconds"),
        ("x,1,2,1K,1Gi", "cpu", "is not a quantity"),
        ("x,1,2,1,1 GB", "memory", "is not a quantity"),
        ("Total,30,3690,3.5,", None, "a row of sums"),
        ("x,1,2,1", None, "has 4 cells, and the header 5"),
        ("x,1,2,0,5,1Gi", None, "has 6 cells"),
        ('"x,1,2,1,1Gi', None, "check the quotes"),
    ],
)
def test_a_bad_row_is_named_by_its_line(row, column, words):
    ((line, field, message),) = problems(f"{CLEAN}\n{row}\n")
    assert (line, field, words in message) == (6, column, True), message


def test_every_bad_row_is_named_up_to_a_limit():
    assert [line for line, *_ in problems(CLEAN + "x,y,,1,1\n" * 500)] == list(range(5, 105))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "", "has no column created, deleted, cpu, memory"),
        (lambda: CLEAN.replace("memory", "mem"), "has no column memory"),
        (lambda: CLEAN.replace("name", "cpu"), "has the column cpu twice"),
        (lambda: HEAD, "has no pod that was created"),
        (lambda: CLEAN + "x,4e7,,1,1", "spans more than 366 days"),
        (lambda: "created;deleted;cpu;memory\n1;2;1;1,024Mi", "may be thousands or a decimal"),
        (lambda: "created\tdeleted\tcpu\tmemory\n3,600\t\t1\t1", "may be thousands or a decimal"),
        (lambda: HEAD + "\n" * 2_000_000, "more than 1,000,000 rows"),
        (lambda: bytes(MAX_BYTES + 1), "larger than 64 MiB"),
    ],
)
def test_what_is_no_trace_is_refused(make, words):
    ((*_, message),) = problems(make())
    assert words in message


TIMES = st.integers(0, 10**9).map(lambda thousandths: thousandths / 1000)
AMOUNTS = st.dictionaries(st.sampled_from(["cpu", "memory", GPU]), st.integers(1, 2**50))


POOLS = st.text("aZ1-_.", max_size=8)


@given(TIMES, st.none() | TIMES, AMOUNTS, st.sets(st.sampled_from(CONSTRAINTS)), POOLS)
def test_a_row_that_we_write_reads_back_the_same(created, life, requests, marks, pool):
    constraints = tuple(each for each in CONSTRAINTS if each in marks)
    deleted = (life and round(created + life, 3)) or None
    pod = TracePod(created, deleted, requests, constraints, pool, "a/b")
    assert read(HEADER + as_row(pod)).pods == [pod]


@given(st.text('ab1.,;|\t"#\n\0 ', max_size=30), st.sampled_from(["", HEADER]))
def test_any_content_gives_a_trace_or_problems_with_a_fix(text, header):
    try:
        read(header + text)
    except Unreadable as error:
        messages = [each.message for each in error.problems]
    else:
        messages = []
    assert all("; " in message for message in messages)


def test_a_recording_is_whole_after_every_save_and_replaces_no_file(tmp_path):
    path = tmp_path / "trace.csv"
    with trace_writer(path) as writer:
        writer.save([], ["a\n", "b\n"])
        writer.save(["b, deleted\n"], ["a, in a pool that was guessed\n"])
        writer.save([], ["a\n"])
        assert path.read_text() == f"{HEADER}b, deleted\na\n"
    with pytest.raises(CannotWrite, match="exists"), trace_writer(path):
        pass
    assert path.read_text() == f"{HEADER}b, deleted\na\n"

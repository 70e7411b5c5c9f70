"""`bufferop manifests`."""

import typer


def manifests() -> None:
    """Print the CRD, the PriorityClasses and the reader roles, for a local `bufferop run`.

    \b
    Example:
      bufferop manifests | kubectl apply -f -
    """
    from bufferop.api.crd import custom_resource_definition
    from bufferop.api.install import priority_classes, reader_roles, to_yaml

    objects = [custom_resource_definition(), *priority_classes(), *reader_roles()]
    typer.echo(to_yaml(objects), nl=False)

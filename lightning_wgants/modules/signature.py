"""Show the options that a method passes on to its parents as its own."""

from inspect import Parameter, Signature, signature


class FullSignature:
    """As a class's `__signature__`, it lists each option once for `inspect`, `help` and notebooks."""

    def __get__(self, instance: object, owner: type) -> Signature:
        if instance is not None:
            raise AttributeError("__signature__")
        options: dict[str, Parameter] = {}
        constructors = [vars(kind)["__init__"] for kind in owner.__mro__ if "__init__" in vars(kind)]
        for constructor in constructors:
            parameters = list(signature(constructor).parameters.values())[1:]
            for option in parameters:
                if option.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL):
                    kind = option.kind if constructor is constructors[0] else Parameter.KEYWORD_ONLY
                    options.setdefault(option.name, option.replace(kind=kind))
            if not any(option.kind is Parameter.VAR_KEYWORD for option in parameters):
                break
        return Signature(list(options.values()))

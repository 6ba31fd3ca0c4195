"""Tells a call that failed from one that was cut short, which may have taken effect and so earns no refund."""

# The same as those of the proxy and the hooks. They are sought in lower case, without spaces, `-` and `_`.
_CUT_SHORT_SIGNS = (
    "timeout",
    "timedout",
    "deadline",
    "cancel",
    "abort",
    "interrupt",
    "disconnect",
    "connectionclosed",
    "connectionerror",
    "connectionlost",
    "connectionreset",
    "connreset",
    "transportclosed",
    "brokenpipe",
    "hangup",
    "readerror",
)
_SEPARATORS = str.maketrans("", "", " -_")


def is_cut_short(text: str) -> bool:
    # An error often names its tool, and many are called `cancel_…`.
    joined = text.lower().replace("cancel_", "").translate(_SEPARATORS)
    return any(sign in joined for sign in _CUT_SHORT_SIGNS)


def may_have_taken_effect(error: BaseException) -> bool:
    """Libraries have time-outs of their own, which share nothing but a word in their names or texts."""
    errors = [error]
    for each in errors:
        inner = [each.__cause__ or each.__context__, *(each.exceptions if isinstance(each, BaseExceptionGroup) else ())]
        errors.extend(one for one in inner if one is not None and one not in errors)
    said = [text for each in errors for text in (str(each), *(kind.__name__ for kind in type(each).__mro__))]
    return not isinstance(error, Exception) or any(map(is_cut_short, said))

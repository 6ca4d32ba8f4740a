"""Slips in a command line, in words that say what to type."""

from cyclopts import CycloptsError, MissingArgumentError, UnknownOptionError, UnusedCliTokensError

# Options that people expect, for which the nearest spelling is no help.
EXPECTED = {
    "--nodes": "The nodes table comes first, with no option before it.",
    "--edges": "The table of edges goes to --links.",
    "--set": "Only commands that fit one model take it. For evaluate, write --model NAME:setting=value.",
}


def explained(error: Exception) -> str:
    """The message for `error`. Most are clear as they stand."""
    if not isinstance(error, CycloptsError):
        return str(error)
    command = " ".join(["kinwise", *(error.command_chain or ())])
    if isinstance(error, UnusedCliTokensError) and error.unused_tokens:
        return (
            f"{error.unused_tokens[0]!r} follows no option that takes it. Tables after the first need an option, such "
            f"as --links, and a list takes commas, not spaces. See {command} --help."
        )
    if isinstance(error, UnknownOptionError) and (option := error.token.keyword or error.token.value) in EXPECTED:
        return f"{command} has no option {option}. {EXPECTED[option]}"
    if isinstance(error, MissingArgumentError) and error.argument is not None:
        return f"{command} needs a value for {error.argument.name}. See {command} --help."
    return str(error)

"""Which files of a source hold no traces, and why."""

import re

_HIDDEN_FOLDERS = r"(^|/)(\.[^/]*|__macosx)/"
_FOLDERS_OF_TOOLS = r"(^|/)(_delta_log|_temporary|_spark_metadata|_symlink_format_manifest)/"
_EXPORT_TIME = r"\d{4}-\d\d-\d\dT[^/]*"

_REASONS = {
    "hidden": rf"{_HIDDEN_FOLDERS} | (^|/)(\.[^/]*|thumbs\.db|desktop\.ini)$",
    "a ragvigil output": r"(^|/)ragvigil-output/",
    "temporary": r"""
        (^|/)~\$[^/]*$ | (\.(tmp|temp|part|partial|crdownload|swp|bak|lock|inprogress)|~)$""",
    "a manifest": rf"""
        (^|/)_?(metadata|manifest)\.(json|txt)$ | [-_.]manifest(\.json)?$ | (^|/)manifests?$
        | (^|/)manifests/{_EXPORT_TIME}\.json$""",
    "a writer's marker or checksum": rf"""
        {_FOLDERS_OF_TOOLS} | (^|/)_(success|started|committed|(common_)?metadata)[\d_]*$
        | \.(crc|md5|sha256)$ | \$folder\$$ | amazon-bedrock-logs-permission-check$
        | (^|/)(deprecation_notice|langfuse-validation-test-[^/]*)\.txt$""",
    "a document, an image or code": r"""
        (^|/)(readme|licen[cs]e|changelog|notice)(\.txt)?$
        | \.(md|rst|html?|pdf|png|jpe?g|gif|svg|toml|ya?ml|py|pyc|ipynb|sh)$""",
    "Langfuse's own scores": rf"(^|/)scores/{_EXPORT_TIME}$",
    "the Collector's logs or metrics": r"(^|/)(minute|hour)=\d+/[^/]*(logs|metrics)_[^/]*$",
    "a body that a Bedrock log refers to": r"bedrockmodelinvocationlogs/.*/data/",
}
_PATTERNS = {why: re.compile(rule, re.IGNORECASE | re.VERBOSE) for why, rule in _REASONS.items()}
_ANY = re.compile("|".join(_REASONS.values()), re.IGNORECASE | re.VERBOSE)


def why_not_data(name: str) -> str | None:
    """None for what may hold traces. `name` is relative to the source; a folder's ends in `/`."""
    if not _ANY.search(name):
        return None
    return next(why for why, pattern in _PATTERNS.items() if pattern.search(name))

"""Which files of a source are not data."""

import re

_NOT_DATA = re.compile(
    r"""
      (^|/)(\.|~\$|_(?!.*\.(jsonl?|csv|parquet)$))[^/]*(/|$)   # hidden; _SUCCESS, _delta_log/
    | (^|/)(_delta_log|_temporary|__macosx|ragvigil-output)/
    | (^|/)_?(metadata|manifest)\.(json|txt)$ | [-_.]manifest(\.json)?$ | (^|/)manifests?(/|$)
    | (^|/)(readme|licen[cs]e|changelog|notice)(\.\w+)?$
    | (^|/)(thumbs\.db|desktop\.ini)$
    | (\.(tmp|temp|part|partial|crdownload|swp|bak|lock|crc|md5|sha256|inprogress)|~|/|\$folder\$)$
    | \.(md|rst|html?|pdf|png|jpe?g|gif|svg|toml|ya?ml|py|pyc|ipynb|sh)$
    # Langfuse
    | (^|/)scores/\d{4}-\d\d-\d\dT[^/]*$
    | (^|/)(deprecation_notice|langfuse-validation-test-[^/]*)\.txt$
    # The OpenTelemetry Collector's other signals
    | (^|/)(minute|hour)=\d+/[^/]*(logs|metrics)_[^/]*$
    # Bedrock
    | bedrockmodelinvocationlogs/.*/data/ | amazon-bedrock-logs-permission-check$
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_data(uri: str) -> bool:
    """False for markers, manifests, hidden and temporary files. `uri` is relative to the source."""
    return not _NOT_DATA.search(uri)

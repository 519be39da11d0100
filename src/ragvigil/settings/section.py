"""The base of every table in the settings file."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    # Values stay out of validation errors, since some of them are secrets.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

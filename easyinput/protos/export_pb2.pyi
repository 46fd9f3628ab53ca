from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ExportConfig(_message.Message):
    __slots__ = ("multi_placeholder", "placeholder_named_by_input", "filter_inputs", "multi_value_fields", "auto_multi_value", "exporter_type", "best_exporter_metric", "metric_bigger", "enable_early_stop", "max_check_steps", "exports_to_keep", "asset_files", "request_fields")
    MULTI_PLACEHOLDER_FIELD_NUMBER: _ClassVar[int]
    PLACEHOLDER_NAMED_BY_INPUT_FIELD_NUMBER: _ClassVar[int]
    FILTER_INPUTS_FIELD_NUMBER: _ClassVar[int]
    MULTI_VALUE_FIELDS_FIELD_NUMBER: _ClassVar[int]
    AUTO_MULTI_VALUE_FIELD_NUMBER: _ClassVar[int]
    EXPORTER_TYPE_FIELD_NUMBER: _ClassVar[int]
    BEST_EXPORTER_METRIC_FIELD_NUMBER: _ClassVar[int]
    METRIC_BIGGER_FIELD_NUMBER: _ClassVar[int]
    ENABLE_EARLY_STOP_FIELD_NUMBER: _ClassVar[int]
    MAX_CHECK_STEPS_FIELD_NUMBER: _ClassVar[int]
    EXPORTS_TO_KEEP_FIELD_NUMBER: _ClassVar[int]
    ASSET_FILES_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELDS_FIELD_NUMBER: _ClassVar[int]
    multi_placeholder: bool
    placeholder_named_by_input: bool
    filter_inputs: bool
    multi_value_fields: MultiValueFields
    auto_multi_value: bool
    exporter_type: str
    best_exporter_metric: str
    metric_bigger: bool
    enable_early_stop: bool
    max_check_steps: int
    exports_to_keep: int
    asset_files: _containers.RepeatedScalarFieldContainer[str]
    request_fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, multi_placeholder: bool = ..., placeholder_named_by_input: bool = ..., filter_inputs: bool = ..., multi_value_fields: _Optional[_Union[MultiValueFields, _Mapping]] = ..., auto_multi_value: bool = ..., exporter_type: _Optional[str] = ..., best_exporter_metric: _Optional[str] = ..., metric_bigger: bool = ..., enable_early_stop: bool = ..., max_check_steps: _Optional[int] = ..., exports_to_keep: _Optional[int] = ..., asset_files: _Optional[_Iterable[str]] = ..., request_fields: _Optional[_Iterable[str]] = ...) -> None: ...

class MultiValueFields(_message.Message):
    __slots__ = ("input_name",)
    INPUT_NAME_FIELD_NUMBER: _ClassVar[int]
    input_name: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, input_name: _Optional[_Iterable[str]] = ...) -> None: ...

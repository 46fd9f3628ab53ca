from easyinput.protos import dataset_pb2 as _dataset_pb2
from easyinput.protos import eval_pb2 as _eval_pb2
from easyinput.protos import event_log_pb2 as _event_log_pb2
from easyinput.protos import export_pb2 as _export_pb2
from easyinput.protos import feature_pb2 as _feature_pb2
from easyinput.protos import layout_pb2 as _layout_pb2
from easyinput.protos import model_pb2 as _model_pb2
from easyinput.protos import train_pb2 as _train_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PipelineConfig(_message.Message):
    __slots__ = ("train_input_path", "train_sources", "eval_input_path", "parquet_train_input", "parquet_eval_input", "model_dir", "data_config", "event_log", "feature_configs", "feature_config", "model_config", "train_config", "eval_config", "export_config", "feature_spec", "format_version", "migrated_from")
    TRAIN_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    TRAIN_SOURCES_FIELD_NUMBER: _ClassVar[int]
    EVAL_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    PARQUET_TRAIN_INPUT_FIELD_NUMBER: _ClassVar[int]
    PARQUET_EVAL_INPUT_FIELD_NUMBER: _ClassVar[int]
    MODEL_DIR_FIELD_NUMBER: _ClassVar[int]
    DATA_CONFIG_FIELD_NUMBER: _ClassVar[int]
    EVENT_LOG_FIELD_NUMBER: _ClassVar[int]
    FEATURE_CONFIGS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_CONFIG_FIELD_NUMBER: _ClassVar[int]
    MODEL_CONFIG_FIELD_NUMBER: _ClassVar[int]
    TRAIN_CONFIG_FIELD_NUMBER: _ClassVar[int]
    EVAL_CONFIG_FIELD_NUMBER: _ClassVar[int]
    EXPORT_CONFIG_FIELD_NUMBER: _ClassVar[int]
    FEATURE_SPEC_FIELD_NUMBER: _ClassVar[int]
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    MIGRATED_FROM_FIELD_NUMBER: _ClassVar[int]
    train_input_path: str
    train_sources: _containers.RepeatedCompositeFieldContainer[TrainSource]
    eval_input_path: str
    parquet_train_input: str
    parquet_eval_input: str
    model_dir: str
    data_config: _dataset_pb2.DatasetConfig
    event_log: _event_log_pb2.EventLog
    feature_configs: _containers.RepeatedCompositeFieldContainer[_feature_pb2.FeatureConfig]
    feature_config: _feature_pb2.FeatureList
    model_config: _model_pb2.ModelConfig
    train_config: _train_pb2.TrainConfig
    eval_config: _eval_pb2.EvalConfig
    export_config: _export_pb2.ExportConfig
    feature_spec: _layout_pb2.FeatureSpec
    format_version: int
    migrated_from: int
    def __init__(self, train_input_path: _Optional[str] = ..., train_sources: _Optional[_Iterable[_Union[TrainSource, _Mapping]]] = ..., eval_input_path: _Optional[str] = ..., parquet_train_input: _Optional[str] = ..., parquet_eval_input: _Optional[str] = ..., model_dir: _Optional[str] = ..., data_config: _Optional[_Union[_dataset_pb2.DatasetConfig, _Mapping]] = ..., event_log: _Optional[_Union[_event_log_pb2.EventLog, _Mapping]] = ..., feature_configs: _Optional[_Iterable[_Union[_feature_pb2.FeatureConfig, _Mapping]]] = ..., feature_config: _Optional[_Union[_feature_pb2.FeatureList, _Mapping]] = ..., model_config: _Optional[_Union[_model_pb2.ModelConfig, _Mapping]] = ..., train_config: _Optional[_Union[_train_pb2.TrainConfig, _Mapping]] = ..., eval_config: _Optional[_Union[_eval_pb2.EvalConfig, _Mapping]] = ..., export_config: _Optional[_Union[_export_pb2.ExportConfig, _Mapping]] = ..., feature_spec: _Optional[_Union[_layout_pb2.FeatureSpec, _Mapping]] = ..., format_version: _Optional[int] = ..., migrated_from: _Optional[int] = ...) -> None: ...

class TrainSource(_message.Message):
    __slots__ = ("path", "weight")
    PATH_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    path: str
    weight: float
    def __init__(self, path: _Optional[str] = ..., weight: _Optional[float] = ...) -> None: ...

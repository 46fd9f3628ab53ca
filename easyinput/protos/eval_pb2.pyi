from easyinput.protos import dataset_pb2 as _dataset_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EvalConfig(_message.Message):
    __slots__ = ("metrics_set", "num_examples", "user_id_field", "catalogue_path", "catalogue_table", "catalogue_key", "item_id_field", "copy_item_fields")
    METRICS_SET_FIELD_NUMBER: _ClassVar[int]
    NUM_EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_PATH_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_TABLE_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_KEY_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    COPY_ITEM_FIELDS_FIELD_NUMBER: _ClassVar[int]
    metrics_set: _containers.RepeatedCompositeFieldContainer[EvalMetrics]
    num_examples: int
    user_id_field: str
    catalogue_path: str
    catalogue_table: _dataset_pb2.DatasetConfig
    catalogue_key: str
    item_id_field: str
    copy_item_fields: bool
    def __init__(self, metrics_set: _Optional[_Iterable[_Union[EvalMetrics, _Mapping]]] = ..., num_examples: _Optional[int] = ..., user_id_field: _Optional[str] = ..., catalogue_path: _Optional[str] = ..., catalogue_table: _Optional[_Union[_dataset_pb2.DatasetConfig, _Mapping]] = ..., catalogue_key: _Optional[str] = ..., item_id_field: _Optional[str] = ..., copy_item_fields: bool = ...) -> None: ...

class EvalMetrics(_message.Message):
    __slots__ = ("auc", "gauc", "accuracy", "mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "session_auc", "max_f1", "hit_rate_at_topk", "ndcg_at_topk", "recall_at_topk")
    class Plain(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    AUC_FIELD_NUMBER: _ClassVar[int]
    GAUC_FIELD_NUMBER: _ClassVar[int]
    ACCURACY_FIELD_NUMBER: _ClassVar[int]
    MEAN_ABSOLUTE_ERROR_FIELD_NUMBER: _ClassVar[int]
    MEAN_SQUARED_ERROR_FIELD_NUMBER: _ClassVar[int]
    ROOT_MEAN_SQUARED_ERROR_FIELD_NUMBER: _ClassVar[int]
    SESSION_AUC_FIELD_NUMBER: _ClassVar[int]
    MAX_F1_FIELD_NUMBER: _ClassVar[int]
    HIT_RATE_AT_TOPK_FIELD_NUMBER: _ClassVar[int]
    NDCG_AT_TOPK_FIELD_NUMBER: _ClassVar[int]
    RECALL_AT_TOPK_FIELD_NUMBER: _ClassVar[int]
    auc: EvalMetrics.Plain
    gauc: GAUC
    accuracy: EvalMetrics.Plain
    mean_absolute_error: EvalMetrics.Plain
    mean_squared_error: EvalMetrics.Plain
    root_mean_squared_error: EvalMetrics.Plain
    session_auc: SessionAUC
    max_f1: EvalMetrics.Plain
    hit_rate_at_topk: TopK
    ndcg_at_topk: TopK
    recall_at_topk: TopK
    def __init__(self, auc: _Optional[_Union[EvalMetrics.Plain, _Mapping]] = ..., gauc: _Optional[_Union[GAUC, _Mapping]] = ..., accuracy: _Optional[_Union[EvalMetrics.Plain, _Mapping]] = ..., mean_absolute_error: _Optional[_Union[EvalMetrics.Plain, _Mapping]] = ..., mean_squared_error: _Optional[_Union[EvalMetrics.Plain, _Mapping]] = ..., root_mean_squared_error: _Optional[_Union[EvalMetrics.Plain, _Mapping]] = ..., session_auc: _Optional[_Union[SessionAUC, _Mapping]] = ..., max_f1: _Optional[_Union[EvalMetrics.Plain, _Mapping]] = ..., hit_rate_at_topk: _Optional[_Union[TopK, _Mapping]] = ..., ndcg_at_topk: _Optional[_Union[TopK, _Mapping]] = ..., recall_at_topk: _Optional[_Union[TopK, _Mapping]] = ...) -> None: ...

class TopK(_message.Message):
    __slots__ = ("topk",)
    TOPK_FIELD_NUMBER: _ClassVar[int]
    topk: int
    def __init__(self, topk: _Optional[int] = ...) -> None: ...

class GAUC(_message.Message):
    __slots__ = ("uid_field", "reduction")
    UID_FIELD_FIELD_NUMBER: _ClassVar[int]
    REDUCTION_FIELD_NUMBER: _ClassVar[int]
    uid_field: str
    reduction: str
    def __init__(self, uid_field: _Optional[str] = ..., reduction: _Optional[str] = ...) -> None: ...

class SessionAUC(_message.Message):
    __slots__ = ("session_id_field", "reduction")
    SESSION_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    REDUCTION_FIELD_NUMBER: _ClassVar[int]
    session_id_field: str
    reduction: str
    def __init__(self, session_id_field: _Optional[str] = ..., reduction: _Optional[str] = ...) -> None: ...

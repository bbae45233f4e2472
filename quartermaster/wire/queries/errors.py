"""The faults of QueryResourceProperties."""

from quartermaster.model.errors import InvalidRequest, QuartermasterError
from quartermaster.wire.namespaces import WSRF_RP


class UnknownQueryDialect(InvalidRequest):
    code = "UnknownQueryDialect"


class InvalidQuery(InvalidRequest):
    code = "InvalidQuery"


class QueryFailed(InvalidRequest):
    """The expression is valid, but its evaluation failed or passed a limit."""

    code = "QueryFailed"


QUERY_FAULT_TAGS: dict[type[QuartermasterError], str] = {
    UnknownQueryDialect: WSRF_RP("UnknownQueryExpressionDialectFault"),
    InvalidQuery: WSRF_RP("InvalidQueryExpressionFault"),
    QueryFailed: WSRF_RP("QueryEvaluationErrorFault"),
}

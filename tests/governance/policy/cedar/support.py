from orchestrator.governance.policy.cedar import Caller, CedarPolicy, CedarTool, Engine, validate

CALLER = Caller("requester", ["staff"], ["support"])
NUMBER, INTEGER, STRING = {"type": "number"}, {"type": "integer"}, {"type": "string"}
OVER_100 = 'context.args.amount.greaterThan(decimal("100.0"))'


def record(**properties):
    return {"type": "object", "properties": properties}


def array(items):
    return {"type": "array", "items": items}


def refund(schema):
    return CedarTool("tool-1", "refund", schema)


REFUND = refund(record(amount=NUMBER, count=INTEGER, note=STRING))


def forbid(condition, annotations=""):
    scope = '(principal, action == Action::"refund", resource)'
    return f"{annotations} forbid {scope} when {{ {condition} }};".strip()


def engine(tool=REFUND, **texts):
    policies = [CedarPolicy(name, text) for name, text in texts.items()]
    validate(policies, [tool])
    return Engine(policies)


def rule(condition, arguments, schema=REFUND.input_schema):
    tool = refund(schema)
    return engine(tool, limit=forbid(condition)).evaluate_call(tool, arguments, CALLER, ["support"])

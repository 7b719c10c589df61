"""Refuses functions that are not known to be harmless, since one can read or write any table."""

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from orchestrator.governance.argument_kinds.errors import Unreadable

HARMLESS = frozenset(
    """
    count sum avg min max total median mode stddev stddev_pop stddev_samp variance var_pop var_samp
    corr covar_pop covar_samp percentile_cont percentile_disc bool_and bool_or every any_value
    array_agg string_agg group_concat listagg grouping
    row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value
    nth_value cast try_cast convert coalesce nullif ifnull isnull nvl if iif greatest least typeof
    abs ceil ceiling floor round trunc sign mod div power pow sqrt exp ln log log10 log2 pi random
    rand sin cos tan asin acos atan atan2 degrees radians width_bucket
    lower upper initcap length len char_length character_length octet_length trim ltrim rtrim btrim
    substr substring substring_index left right lpad rpad concat concat_ws replace translate reverse
    position strpos instr locate charindex split_part starts_with format printf ascii chr hex md5
    regexp_replace regexp_match regexp_matches regexp_like regexp_substr
    now current_date current_time current_timestamp getdate curdate date time datetime timestamp
    extract date_part date_trunc date_add date_sub dateadd datediff datepart timestampdiff age
    date_format strftime julianday unixepoch unix_timestamp from_unixtime make_date make_interval
    year quarter month week day hour minute second dayofweek last_day timezone
    to_char to_date to_number to_timestamp gen_random_uuid uuid version
    array_length cardinality array_position array_to_string string_to_array unnest generate_series
    json_extract json_unquote json_value json_object json_array json_array_length json_each
    json_agg jsonb_agg json_object_agg jsonb_object_agg json_group_array to_json to_jsonb
    json_build_object jsonb_build_object json_build_array jsonb_build_array jsonb_set jsonb_typeof
    jsonb_array_length jsonb_each jsonb_each_text jsonb_array_elements jsonb_array_elements_text
    jsonb_object_keys to_tsvector to_tsquery plainto_tsquery ts_rank row_to_json
    json_extract_path_text jsonb_extract_path_text regexp_split_to_array
    monthname dayname weekday str_to_date
    """.split()  # noqa: SIM905
)
# Syntax and types that a parenthesis may follow.
_NOT_FUNCTIONS = frozenset(
    """
    select distinct from join lateral on using where having by as materialized and or not in exists
    any all some between like ilike is case when then else union intersect except values row array
    over filter group rollup cube sets limit offset top set conflict returning insert default check
    key unique include apply zone interval
    char character varying varchar nvarchar decimal numeric float int bigint tinyint timestamptz
    """.split()  # noqa: SIM905
)
_CALLABLE = HARMLESS | {"row", "all", "some", "values"}
_UNKNOWN = "calls an SQL function that is not known to be harmless"


def require_harmless(statements: Sequence[exp.Expr], tokens: Sequence[Token]) -> None:
    nodes = [node for statement in statements for node in statement.walk()]
    # The tree does not keep every function's name as it was written, but the tokens do.
    declared = {node.meta.get("start") for node in nodes if _takes_column_list(node)}
    for index, token in enumerate(tokens[:-1]):
        if tokens[index + 1].token_type is not TokenType.L_PAREN or token.start in declared:
            continue
        is_quoted = token.token_type in (TokenType.IDENTIFIER, TokenType.STRING)
        if is_quoted or (index and tokens[index - 1].token_type is TokenType.DOT):
            raise Unreadable(_UNKNOWN)
        if any(map(str.isalpha, token.text)):
            name = token.text.split()[-1].lower()
            if not name.isascii() or not (name in HARMLESS or name in _NOT_FUNCTIONS):
                raise Unreadable(_UNKNOWN)
    for node in nodes:
        is_unknown = isinstance(node, exp.Anonymous) and node.name.lower() not in _CALLABLE
        advances = isinstance(node, exp.Column) and node.name.lower() == "nextval"
        # PostgreSQL reads `(value).name` as `name(value)`.
        if is_unknown or advances or isinstance(node, exp.Dot | exp.NextValueFor | exp.Operator):
            raise Unreadable(_UNKNOWN)
    _refuse_calls_written_as_columns(nodes)


def _takes_column_list(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Identifier):
        return False
    if isinstance(table := node.parent, exp.Table):
        return isinstance(table.parent, exp.Schema | exp.Index)
    return isinstance(node.parent, exp.TableAlias)


def _refuse_calls_written_as_columns(nodes: Sequence[exp.Expr]) -> None:
    """After `FROM unnest(…) x`, PostgreSQL reads `x.name` as `name(x)` unless it is a column."""
    columns: dict[str, set[str]] = {}
    for node in nodes:
        is_source = isinstance(node, exp.Table | exp.Lateral)
        if isinstance(node, exp.Unnest) or (
            is_source and not isinstance(node.this, exp.Identifier | exp.Subquery)
        ):
            name = node.alias.lower()
            own = {name, "key", "value", *map(str.lower, node.alias_column_names)}
            columns[name] = columns.get(name, own) & own
    for node in nodes:
        if isinstance(node, exp.Column) and (source := node.table.lower()):
            # A function with no alias goes by its own name.
            known = columns.get(source, columns.get("") if source in HARMLESS else None)
            if known is not None and node.name.lower() not in {*known, "*"}:
                raise Unreadable(_UNKNOWN)

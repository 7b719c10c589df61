"""Lets a cache ask PostgreSQL which of its rows are still current, without reading them."""

from sqlalchemy import ARRAY, Text, bindparam, literal_column, text

ROW_VERSION = literal_column(
    "pg_relation_filenode(tableoid)::text || '/' || xmin::text || ctid::text", Text
)
"""Differs after any write to a row, whoever makes it. It contains no space.

`xmin` is the writing transaction, and `ctid` tells apart the writes within one. The table's file is
included because `VACUUM FULL` moves rows into each other's places, and keeps their `xmin`.
"""

AT_VERSIONS = text(
    "ctid = any(array("
    "select cast(substr(version, strpos(version, '(')) as tid) from unnest(:versions) version))"
).bindparams(bindparam("versions", type_=ARRAY(Text)))
"""Goes straight to the places of these versions. Another row may have taken one, so compare."""

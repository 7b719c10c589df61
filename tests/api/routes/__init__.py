"""The cases of the route walk, one module for each subject.

A module's `ROUTES` gives, for each route: what another tenant's administrator gets, what a plain
user who owns nothing gets, and the body to send. Its `populate(admin, world)` makes one of each
thing, and puts ids other than PRIVATE into `world.ids` under the first segment of their routes.
"""

PRIVATE = "private"
"""Every id and name in the tenant whose things must not leak contains this word."""


def resource_routes(name, body, plain_user_reads=403):
    return {
        f"GET /api/{name}": (200, plain_user_reads),
        f"POST /api/{name}": (201, 403, body),
        f"GET /api/{name}/{{id}}": (404, plain_user_reads),
        f"PATCH /api/{name}/{{id}}": (404, 403, {}),
        f"DELETE /api/{name}/{{id}}": (404, 403),
    }

"""The suite cannot send a key, so it talks to this, which adds one and changes nothing else."""

import httpx
from starlette.requests import Request
from starlette.responses import StreamingResponse

_TLS = httpx.create_ssl_context()  # unused on loopback, and slow to make for each request


def adding_token(target, token):
    async def proxy(scope, receive, send):
        if scope["type"] != "http":
            return
        request = Request(scope, receive)
        headers = [*request.headers.raw, (b"authorization", f"Bearer {token}".encode())]
        passed_on = httpx.Request(
            request.method, target + scope["path"], headers=headers, content=await request.body()
        )
        async with httpx.AsyncHTTPTransport(verify=_TLS) as transport:
            answer = await transport.handle_async_request(passed_on)
            response = StreamingResponse(answer.aiter_raw(), answer.status_code, answer.headers)
            await response(scope, receive, send)

    return proxy

"""`make check-wheel` runs this with the Python that it has installed the wheel into."""

import asyncio
import re

import httpx

from orchestrator_cli.demo.servers import temporary_orchestrator


async def main():
    async with temporary_orchestrator() as (url, _), httpx.AsyncClient(trust_env=False) as http:
        page = (await http.get(url)).raise_for_status().text
        assets = re.findall(r'"(/assets/[^"]+)"', page)
        assert {"js", "css"} <= {asset.rpartition(".")[2] for asset in assets}, page
        for asset in assets:
            assert (await http.get(url + asset)).raise_for_status().content, asset
    print(f"The installed wheel serves the Portal and its {len(assets)} assets.")


if __name__ == "__main__":
    asyncio.run(main())

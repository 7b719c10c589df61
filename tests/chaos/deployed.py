"""The deployment under test. All that its processes say and hear passes the proxy."""

from concurrent.futures import ThreadPoolExecutor

from tests.chaos.cluster import Cluster


class Site:
    def __init__(self, deployment, proxy, folder, options):
        if not options.warm:
            deployment.migrate()
        self.proxy, self.temporal = proxy, deployment.servers.temporal
        self.cluster = Cluster(deployment, folder, proxy, options.without != "synchronous-standby")
        if "failover" in options.faults:
            self.cluster.add_standby()
        temporal = proxy.route("temporal", f"//{self.temporal.address}").removeprefix("//")
        deployment.settings["ORCHESTRATOR_DATABASE_URL"] = self.cluster.url
        deployment.settings["ORCHESTRATOR_TEMPORAL_ADDRESS"] = temporal
        with ThreadPoolExecutor() as pool:
            parts = ["api"] * options.apis + ["worker"] * options.workers
            programs = list(pool.map(deployment.start, parts))
        self.apis, self.workers = programs[: options.apis], programs[options.apis :]
        self.spared = [each[-1] for each in (self.apis, self.workers) if len(each) > 1]
        """These live until the last run has begun, so that a leak would show."""
        fronts = {f"api-{number}": api for number, api in enumerate(self.apis)}
        self.api_urls = [proxy.route(name, api.url) for name, api in fronts.items()]
        self.routes = [*fronts, "tools", "agent", "temporal", "postgres"]

import asyncio

from gsv.services.calendar import jobs
from gsv.services.calendar.worker import dav, source
from gsv.services.calendar.worker.connecting import Connection
from gsv.services.remote.child import serve


async def _do(request: jobs.Request) -> object:
    server = Connection(request.login)
    async with server.session:
        match job := request.job:
            case jobs.Check():
                return await source.check(server)
            case jobs.List():
                return await source.list_events(server, job)
            case jobs.Plan():
                return await source.plan(server, job)
            case jobs.Write():
                await dav.write(server, job)
                return True


if __name__ == "__main__":
    serve(jobs.Request, lambda request: asyncio.run(_do(request)))

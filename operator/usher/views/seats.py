"""How full a pool and its seats are, with its universes, freezes, budgets and holds."""

from usher.api import times
from usher.api.freeze import FreezePhase
from usher.api.resources import FREEZES, POOLS, Json
from usher.state import records
from usher.views import holds, leader, spend
from usher.views.session import Session

_SHOWN = ("active", "penalty", "queued", "seats", "universes", "finishGate")


async def of(session: Session, name: str) -> Json:
    pool, now = records.pool(await session.get(POOLS, name), None), times.now()
    trouble = await leader.outage(session, now)
    freezes = (records.freeze(each, None) for each in await session.list(FREEZES))
    status = pool.status.dump()
    return {
        "pool": name,
        "limit": pool.spec.limit,
        **{key: status.get(key) for key in _SHOWN},
        "freezes": [
            {"name": each.ref.name, "phase": phase} | each.spec.dump()
            for each in freezes
            if each.spec.pool == name and (phase := each.spec.phase(now)) != FreezePhase.ENDED
        ],
        "budgets": spend.budgets(pool),
        "holds": [each.dump() for each in holds.in_force(pool)],
        "trouble": trouble or pool.invalid,
    }

"""`make soak`: the rig, for a long time and with random faults.

traffic   feeds the pools, and checks that every item ends and every slot comes back
runs      ends each launched Job after a short time
replicas  two controllers behind proxies, restarted when they die
chaos     the faults
memory    whether a controller's memory levels off
watches   one watch of each kind for all of the above
pods      `make soak-pods`: the chart on real nodes
"""

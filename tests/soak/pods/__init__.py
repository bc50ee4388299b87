"""`make soak-pods`: the chart on real nodes, with a real Gitea and random faults.

site      the cluster and its forge, and what can be done to them
agent.sh  writes numbered files, and notes each in a ledger on its node, which Usher knows nothing of
work      plays the users, and follows each item to its end
chaos     the faults
files     finds each file of the ledger again
promises  the twelve promises, and how far each is checked
"""

"""One timed job that any release can run: jobs_release.py JOB MODEL EVENTS [CATALOGUE]."""

import sys

from turns import on_each_turn

import nextpick

SINGLE_LISTS = 100


def main(job, model, events, items=None):
    if model.endswith(".nextpick"):
        recommender = nextpick.load(model)
    else:
        data = nextpick.read(events, items=items)
        recommender = nextpick.train(data, model)
    ids = recommender.data.users.ids
    users = ids[:: len(ids) // SINGLE_LISTS][:SINGLE_LISTS]
    recommender.recommend(users[0])
    recommender.recommend_all(users=users)
    jobs = {
        "fit": lambda: nextpick.train(data, model),
        "one": lambda: [recommender.recommend(user) for user in users],
        "all": recommender.recommend_all,
    }
    on_each_turn(jobs[job])


if __name__ == "__main__":
    main(*sys.argv[1:])

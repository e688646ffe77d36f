"""The API in front of the real service."""

import json


def count_at(instance):
    status, text = instance.get("/api/count?item=Tea&item=COFFEE")
    return json.loads(text)["count"] if status == 200 else None


def test_both_instances_count_a_rare_set_and_the_survivor_goes_on(deployment):
    deployment.create_input()
    deployment.send([["tea", "jam"]] * 3 + [["tea", "coffee"]])
    instances = [deployment.serve(min_count=2, fold_case=True) for _ in range(2)]

    def sole_owner():
        if any(count_at(instance) != 1 for instance in instances):
            return None
        owners = [one for one in instances if json.loads(one.get("/api/status")[1])["local_scopes"]]
        return owners[0] if len(owners) == 1 else None

    owner = instances[0].wait_for(sole_owner, "both instances to answer")
    owner.stop()
    [survivor] = set(instances) - {owner}
    survivor.wait_for(lambda: count_at(survivor) == 1, "the survivor to answer")

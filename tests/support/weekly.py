"""The weeks and results of `update_farm`'s tests."""

WEEKS = ("2024-05-06", "2024-05-13", "2024-05-20")


def standing(farm):
    return [season for season in farm.seasons() if season.year == 2024]


def statuses(result):
    return [row["status"] for row in result["clients"]]

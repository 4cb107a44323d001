"""A few clips, and the review page's routes without a socket."""

import shardtts
from shardtts.review.app import create_app
from shardtts.review.session import Session

TOKEN = "the-token"
ODD_ID = "<img src=x onerror=alert(1)>/../a?b#c&d=%41"
# The text, the speaker and the seconds. "hasty" is the one suspect.
CLIPS = {
    "a": ("A red fox.", "ana", 1.0),
    "b": ("The wet day.", "bo", 1.1),
    "c": ("Red is a hue.", "ana", 1.2),
    "d": ("Bees hum at us.", "bo", 1.3),
    "e": ("Go to the sea.", "ana", 1.4),
    ODD_ID: ("Snow fell on us.", "<i>cy</i>", 1.5),
    "hasty": ("Far too many words for one clip.", "ana", 0.9),
}


class Client:
    """Like a tab on a server of its own. A second one on the same dataset is like a server that was started again."""

    def __init__(self, dataset, recipe=None):
        self.http = create_app(Session(dataset, recipe), TOKEN).test_client()

    def get(self, path, status=200, **query):
        response = self.http.get(f"/{TOKEN}/api/{path}", query_string=query)
        assert response.status_code == status, response.data
        return response.json if response.is_json else response.data

    def post(self, path, body=0, status=200):
        response = self.http.post(f"/{TOKEN}/api/{path}", json=body)
        assert response.status_code == status, response.data
        return response.json

    def rows(self, **query):
        return self.get(f"selections/{self.post('selections', query)['name']}/clips/0/200")

    def ids(self, **query):
        return [row["id"] for row in self.rows(**query)]

    def clip(self, clip_id):
        return self.get("clip", id=clip_id)

    def correct(self, clip_id, key, value, seen=None, typing=None):
        seen = seen or self.clip(clip_id)
        typed = {"id": clip_id, "key": key, "value": value, "stored": seen["stored"][key], "shown": seen[key]}
        return self.post("correct", typed | {"typing": typing})

    def flag(self, clip_id, key, value=True):
        return self.post("flag", {"id": clip_id, "key": key, "value": value})

    def save(self, status=200):
        return self.post("save", self.get("changes")["revision"], status)


def stored(dataset, name):
    return {item["id"]: item[name] for item in shardtts.Dataset(dataset, fields=[])}

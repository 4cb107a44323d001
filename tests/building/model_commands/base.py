"""What every command of the model has."""

from shardtts.building.options import RunOptions

IN_PROCESS = RunOptions(workers=0)


class Command:
    needs_dataset = True
    commits = True
    """Whether it leaves each rejected.jsonl up to date."""

    @classmethod
    def draw(cls, random, bench):
        """One with arguments that mostly suit `bench.state`. None if there can be none now."""
        return cls()

    def run(self, url):
        raise NotImplementedError

    def outcomes(self, state):
        """Every state that it may leave. Empty if it must be refused."""
        raise NotImplementedError

    def outcomes_if_killed(self, state):
        return [state, *self.outcomes(state)]

    def outcomes_if_refused(self, state):
        """Empty if it must not be refused."""
        return [] if self.outcomes(state) else [state]

    def outcomes_if_turned_away(self, state):
        """If it is refused while another command is running, which for most is no reason."""
        return self.outcomes_if_refused(state)

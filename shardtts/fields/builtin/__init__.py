"""The fields that come with shardtts."""

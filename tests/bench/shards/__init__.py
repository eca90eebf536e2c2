"""What routing over shards costs, beside one server."""

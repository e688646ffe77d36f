"""The baskets of one log partition, with ids, versions and lines resolved. Views select from it."""

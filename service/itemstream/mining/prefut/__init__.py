"""Pre-FUT: a trie of large and pre-large itemsets, kept current batch by batch."""

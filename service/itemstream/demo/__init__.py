"""What it takes to try the service with nothing else at hand: a broker and made-up baskets."""

"""Learning about many pages in few requests, from search and bulk lists, and checking what they say."""

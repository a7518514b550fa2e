"""The page on which people judge a model's summaries, or compare them blindly with a rival's."""

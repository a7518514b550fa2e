"""OpenAI's protocols, so that an application can use this server by changing only its base URL."""

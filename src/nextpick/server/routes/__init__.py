"""The routes. Ids travel as parameters, since they may hold slashes."""

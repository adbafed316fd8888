"""The one door to SQLite and the state folder."""

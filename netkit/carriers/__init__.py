"""The carriers of web games, and what the games that ride on them share."""

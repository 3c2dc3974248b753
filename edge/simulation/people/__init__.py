"""Who is in the room, where they go and how they move."""

"""What a liquid needs to stay whole and to coat colliders."""

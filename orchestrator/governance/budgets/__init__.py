"""What tokens cost, who spent them, and how much each may spend."""

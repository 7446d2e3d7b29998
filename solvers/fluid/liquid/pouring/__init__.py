"""How inflows and outflows act on a liquid's particles, and what is said when liquid is lost or held back."""

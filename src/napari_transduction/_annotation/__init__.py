"""The annotation jobs on plain arrays. The widget and users' scripts both call them."""

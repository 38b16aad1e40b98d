"""The annotation jobs on plain arrays: public functions, and the `Session` that runs the same steps for the widget."""

"""The recursions. Each is a `Route`: three kernels that advance a `Block`, and a way to pack transitions."""

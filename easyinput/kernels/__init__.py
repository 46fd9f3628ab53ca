"""Compiled loops over bytes. They know nothing of configs, so one compiled copy serves every config.

A kernel allocates nothing and releases the GIL; its caller passes the arrays to fill.
"""

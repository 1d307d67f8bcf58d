"""All that is known about other people's code, as data. Nothing that is named here is ever imported.

A class is named as `module.Class`, and a function as `module:function` or `module:Class.method`.
"""

# begin safeinspect: `safeinspect setup sitecustomize` rewrites these lines, and --remove deletes them.
def _install_safeinspect():
    import sys

    # For an interpreter in which it is not installed.
    sys.path.append("/path/to/safeinspect/src")
    try:
        import safeinspect

        safeinspect.install()
    except Exception as error:
        if sys.stderr:
            sys.stderr.write("safeinspect: protection is off: " + repr(error) + "\n")
    finally:
        sys.path.pop()


_install_safeinspect()
# end safeinspect

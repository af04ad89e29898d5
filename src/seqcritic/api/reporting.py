def report(run): pass

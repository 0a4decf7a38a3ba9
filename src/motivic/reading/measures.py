def bars_from_measures(onsets, measures):
    return None

def save_recording(*a):
    return []

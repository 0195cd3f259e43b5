"""`watch`: trained models on live cameras and readers, with alarms, an event database and a status page."""

# A site for `beltguard watch`. Paths count from this file. Only `input` and `model` are needed.
# Write $NAME where a password goes, and keep the password in that environment variable.

sources:
  chute-3:
    input: chute.mp4                  # a recording, to try the model; then the camera:
    # input: rtsp://admin:$CAMERA_PASSWORD@192.0.2.10/stream1
    model: runs/blockage/model.beltguard
    # fps: 5                          # frames analysed a second
    # persistence_s: 5                # how long it must last before the alarm
    # settings: {false_alarms_per_day: 0.5}

  # belt-1:
  #   input: 0                        # the first webcam; an http:// stream works too
  #   model: runs/tear/model.beltguard
  #   belt:                           # with this, each defect is one alarm and has a place on the belt map
  #     speed_m_s: 3.0
  #     loop_m: 420                   # carrying side and return
  #     view_m: 1.2                   # belt in the picture, along its travel
  #     direction: down               # how it moves in the picture: down, up, left or right

  # rollers:
  #   input: uploads/rollers          # a folder that a camera fills
  #   model: runs/roller/model.beltguard

  # tags:
  #   input: reader/reads.csv         # a growing log, or mqtt://192.0.2.20/reader/reads
  #   model: runs/rfid/model.beltguard

# database: events.db                 # for `beltguard report`
# snapshots_mb: 500

# mqtt:
#   url: mqtts://beltguard:$BROKER_PASSWORD@192.0.2.20/plant/beltguard
#   ca_file: plant-ca.pem

# webhook:
#   url: https://alarms.example.com/beltguard
#   token: $WEBHOOK_TOKEN

# page:
#   host: 127.0.0.1                   # any other address needs a token
#   port: 8321
#   token: $PAGE_TOKEN

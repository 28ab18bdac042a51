from gsv.protocol import notifications

SWEEPING = {
    "notification.create": lambda v: notifications.Create("hello"),
    "notification.list": lambda v: notifications.List(include_dismissed=True),
    "notification.mark_read": lambda v: notifications.MarkRead("1"),
    "notification.dismiss": lambda v: notifications.Dismiss("1"),
}
PEOPLES_BUSINESS = tuple(SWEEPING)

//! The attributes of a site's resources and hooks.

use super::*;

attributes! {
    RESOURCE, ResourceKey:
    TYPE = manager("type", OneOf(RESOURCE_TYPES));
    FLAG = manager("flag", Letters("hnfqmri"));
}

attributes! {
    HOOK, HookKey:
    TYPE = manager("type", OneOf(&["site"]));
    ENABLED = manager("enabled", Flag);
    EVENT = manager("event", List);
    USER = manager("user", OneOf(&["pbsadmin", "pbsuser"]));
    ALARM = manager("alarm", Between(1, 86_400));
    FREQ = manager("freq", Between(1, 31_536_000));
    ORDER = manager("order", Between(1, 1000));
    DEBUG = manager("debug", Flag);
    FAIL_ACTION = manager("fail_action", List);
}

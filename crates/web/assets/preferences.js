// The viewer's time zone and theme, in cookies, so that the server renders with them.

/**
 * @param {string} name
 * @param {string} value
 */
export function remember(name, value) {
  document.cookie = `rehook_${name}=${value}; Path=/; Max-Age=31536000; SameSite=Lax`;
}

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const cookie = `rehook_zone=${zone}`;
const isRemembered = () => document.cookie.split("; ").includes(cookie);

if (!isRemembered()) {
  remember("zone", zone);
  if (isRemembered() && document.querySelector("[data-pass]")) location.reload();
}

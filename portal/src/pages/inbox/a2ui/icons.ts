import * as L from "lucide-react";

/** These replace the renderer's icons, which need a font from another host. */
export const ICONS = new Map(Object.entries({
  accountCircle: L.CircleUser, add: L.Plus, arrowBack: L.ArrowLeft, arrowForward: L.ArrowRight,
  attachFile: L.Paperclip, calendarToday: L.Calendar, call: L.Phone, camera: L.Camera,
  check: L.Check, close: L.X, delete: L.Trash2, download: L.Download, edit: L.Pencil,
  event: L.CalendarCheck, error: L.CircleAlert, fastForward: L.FastForward, favorite: L.Heart,
  favoriteOff: L.HeartOff, folder: L.Folder, help: L.CircleHelp, home: L.House, info: L.Info,
  locationOn: L.MapPin, lock: L.Lock, lockOpen: L.LockOpen, mail: L.Mail, menu: L.Menu,
  moreVert: L.EllipsisVertical, moreHoriz: L.Ellipsis, notificationsOff: L.BellOff,
  notifications: L.Bell, pause: L.Pause, payment: L.CreditCard, person: L.User, phone: L.Phone,
  photo: L.Image, play: L.Play, print: L.Printer, refresh: L.RefreshCw, rewind: L.Rewind,
  search: L.Search, send: L.Send, settings: L.Settings, share: L.Share2,
  shoppingCart: L.ShoppingCart, skipNext: L.SkipForward, skipPrevious: L.SkipBack, star: L.Star,
  starHalf: L.StarHalf, starOff: L.StarOff, stop: L.Square, upload: L.Upload, visibility: L.Eye,
  visibilityOff: L.EyeOff, volumeDown: L.Volume1, volumeMute: L.Volume, volumeOff: L.VolumeX,
  volumeUp: L.Volume2, warning: L.TriangleAlert,
}));

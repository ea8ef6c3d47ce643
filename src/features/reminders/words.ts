import { translations } from '../../platform/languages.ts';

export const wordsIn = translations({
  en: {
    menu: 'See and cancel reminders',
    heading: 'Coming up:',
    none: 'No reminder is set. Ask me for one in your own words.',
    cancel: (number: number): string => `Cancel ${number}`,
    cancelled: 'Cancelled.',
    cancelledBy: (admin: string, owner: string, text: string): string =>
      `${admin} has cancelled a reminder that ${owner} set: ${text}`,
    late: (time: string): string => `This is late: it was due ${time}.`,
  },
  vi: {
    menu: 'Xem và huỷ lời nhắc',
    heading: 'Sắp tới:',
    none: 'Chưa có lời nhắc nào. Bạn cứ nhắn cho tôi điều cần nhắc.',
    cancel: (number) => `Huỷ ${number}`,
    cancelled: 'Đã huỷ.',
    cancelledBy: (admin, owner, text) => `${admin} đã huỷ một lời nhắc do ${owner} đặt: ${text}`,
    late: (time) => `Lời nhắc này bị trễ: lẽ ra là lúc ${time}.`,
  },
});
